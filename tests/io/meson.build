io_suites = ['stream', 'sockets', 'file', 'io_executor', 'kernel']

io_sources = ['fixtures.cpp']
foreach suite : io_suites
  io_sources += suite + '_test.cpp'
endforeach

io_tests = executable(
  'io_tests',
  io_sources,
  cpp_pch: '../support/support.hpp',
  dependencies: [test_base, coexec_dep],
  link_whole: support,
  override_options: unoptimised,
)

foreach backend : liburing.found() ? ['io_uring', 'epoll'] : ['epoll']
  backend_env = test_env
  backend_env.set('COEXEC_IO_BACKEND', backend)
  foreach suite : io_suites
    test(suite + '-' + backend, io_tests, args: '--run_test=' + suite, env: backend_env, suite: 'io', timeout: 600)
  endforeach
endforeach
