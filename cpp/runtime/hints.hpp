// Hints for hot loops. A compiler without them gives the same results.
#pragma once

#ifdef __GNUC__
// Before a function: inline all that it calls, so that what its small steps pass to one another
// stays in registers.
#define NT_FLATTEN [[gnu::flatten, gnu::noinline]]
// Before a function that such loops seldom need: keep it out of them.
#define NT_APART [[gnu::noinline]]
// Fetch memory that a loop will need, where it reads more arrays than the CPU can follow.
// Without the empty statement, GCC drops a function that does nothing else.
#define NT_PREFETCH(address)     \
  do {                           \
    __builtin_prefetch(address); \
    __asm__ volatile("");        \
  } while (false)
// Before a loop of known length: write it out, so that an array of vectors stays in registers.
#define NT_UNROLL _Pragma("GCC unroll 16")
#else
#define NT_FLATTEN
#define NT_APART
#define NT_PREFETCH(address) static_cast<void>(address)
#define NT_UNROLL
#endif
