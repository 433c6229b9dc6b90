"""The C++ core. Private: use it through the public modules."""
