# The library's own objects are linked in, because --wrap does not reach into a shared library.
executable(
  'oracle_runner',
  files('main.cpp', 'quiet.cpp'),
  dependencies: [dependency('threads'), coexec_private_deps],
  include_directories: coexec_include,
  objects: library_objects,
  link_args: ['-Wl,--wrap=pthread_create', '-Wl,--wrap=syscall'],
  override_options: unoptimised,
)
