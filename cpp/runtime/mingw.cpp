// When a thread ends, MinGW frees its thread_local objects before it runs their destructors. It
// does these two steps in the order of their first use, so a destructor is registered here first.
#ifdef __MINGW32__
#include <cxxabi.h>

extern "C" void* __dso_handle;

[[maybe_unused]] static const int first_destructor =
    abi::__cxa_thread_atexit([](void*) {}, nullptr, &__dso_handle);
#endif
