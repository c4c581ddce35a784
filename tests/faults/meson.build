fault_sources = files(
  'allocator.cpp',
  'executor_scenarios.cpp',
  'injector.cpp',
  'io_scenarios.cpp',
  'ledger.cpp',
  'main.cpp',
  'system_calls.cpp',
  'trial.cpp',
  'wait_scenarios.cpp',
)
if liburing.found()
  fault_sources += files('ring_calls.cpp')
endif

wrapped = '''
  mmap64 munmap pthread_create pthread_join pthread_detach
  _ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE
  getaddrinfo getnameinfo socket setsockopt bind listen getsockname getpeername accept4 connect shutdown
  recv send read write pread64 preadv64v2 pwrite64 open64 statx fstat64 fcntl64 lseek64 fsync unlink pipe2 close
  eventfd poll epoll_create1 epoll_ctl epoll_wait
  io_uring_queue_init_params io_uring_get_events io_uring_submit io_uring_submit_and_wait
'''.split()

# The library's own objects are linked in, because --wrap does not reach into a shared library.
executable(
  'fault_trials',
  fault_sources,
  cpp_args: liburing.found() ? ['-DCOEXEC_HAS_LIBURING'] : [],
  dependencies: [test_base, coexec_private_deps],
  objects: library_objects,
  link_with: support,
  link_args: '-Wl,--wrap=' + ',--wrap='.join(wrapped),
  override_options: unoptimised,
)
