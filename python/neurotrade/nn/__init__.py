"""Neural networks that train on the CPU or on an OpenCL device."""
