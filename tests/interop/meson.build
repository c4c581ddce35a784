# One suite, against each Asio that is installed. Boost 1.74 has no cancellation slots; standalone Asio 1.22 has.
# Neither sees that Clang has coroutines.
boost_asio_args = ['-DBOOST_ASIO_HAS_CO_AWAIT', '-DBOOST_ASIO_HAS_STD_COROUTINE']
asios = {'boost_asio': boost_asio_args}
if compiler.has_header('asio/cancellation_signal.hpp', required: get_option('tests').enabled())
  asios += {'standalone_asio': ['-DCOEXEC_STANDALONE_ASIO', '-DASIO_HAS_CO_AWAIT', '-DASIO_HAS_STD_COROUTINE']}
endif

foreach name, args : asios
  runner = executable(
    name + '_tests',
    'asio_test.cpp',
    cpp_args: args,
    dependencies: [test_base, coexec_dep],
    link_whole: support,
    override_options: unoptimised,
  )
  test(name, runner, env: test_env, suite: 'interop', timeout: 600)
endforeach
