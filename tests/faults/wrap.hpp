#pragma once

// Begins the function that the linker (--wrap) puts in the place of `name`, which it calls as REAL(name).
#define WRAP(Result, name, ...)                 \
  extern "C" Result __real_##name(__VA_ARGS__); \
  extern "C" Result __wrap_##name(__VA_ARGS__)

#define REAL(name) __real_##name
