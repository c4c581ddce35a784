boost_test = dependency('boost', modules: ['unit_test_framework'], include_type: 'system', required: get_option('tests'))
if not boost_test.found()
  subdir_done()
endif

optimised = get_option('optimization') not in ['plain', '0', 'g']
sanitized = sanitizers.contains('address') or sanitizers.contains('thread')

test_env = environment()
test_env.append('TSAN_OPTIONS', 'atexit_sleep_ms=0', 'suppressions="@0@/tsan.supp"'.format(meson.current_source_dir()))
test_env.append('UBSAN_OPTIONS', 'halt_on_error=1')

test_args = [
  '-DCOEXEC_TEST_SLOWDOWN=@0@'.format(optimised and not sanitized ? 1 : 10),
  '-DCOEXEC_TEST_PROJECT_VERSION="@0@"'.format(meson.project_version()),
]
if sanitized
  test_args += '-DCOEXEC_TEST_SANITIZED'
endif
if sanitizers.contains('address')
  test_args += '-DCOEXEC_TEST_ASAN'
endif
# Otherwise Clang instantiates a precompiled header's templates again in every source file.
pch_args = compiler.get_supported_arguments('-fpch-instantiate-templates')
test_base = declare_dependency(
  compile_args: test_args + pch_args,
  include_directories: [coexec_include, include_directories('.')],
  dependencies: [boost_test, dependency('threads')],
)

# Optimising the tests would take far longer than it saves; the library keeps the build's own level.
unoptimised = ['optimization=0']

support = static_library(
  'test_support',
  files(
    'support/cases.cpp',
    'support/events.cpp',
    'support/every_executor.cpp',
    'support/executors.cpp',
    'support/jobs.cpp',
    'support/main.cpp',
    'support/outcomes.cpp',
    'support/process.cpp',
    'support/virtual_time.cpp',
    'support/waiting.cpp',
  ),
  cpp_pch: 'support/support.hpp',
  dependencies: test_base,
  override_options: unoptimised,
)

# A shared copy of the library, whatever default_library says. Sanitizers leave symbols undefined in it.
library_objects = coexec_library.extract_all_objects(recursive: true)
shared_coexec = shared_library(
  'coexec_shared',
  objects: library_objects,
  dependencies: [dependency('threads'), coexec_private_deps],
  link_language: 'cpp',
  override_options: ['b_lundef=false'],
)
plugins = []
foreach name, flag : {'release_plugin': '-DNDEBUG', 'debug_plugin': '-UNDEBUG'}
  plugins += shared_library(
    name,
    'toolchain/plugin.cpp',
    cpp_args: flag,
    gnu_symbol_visibility: 'hidden',
    include_directories: coexec_include,
    link_with: shared_coexec,
    override_options: unoptimised + ['b_lundef=false'],
  )
endforeach

# Each entry is a program. Each file, NAME_test.cpp, is a Boost.Test suite and a Meson test called NAME.
programs = {
  'behaviour_tests': {
    'suites': [
      'base/assertions',
      'base/cpus',
      'base/errors',
      'base/time_limits',
      'base/version',
      'queue/mpmc_queue',
      'runtime/exception_safety',
      'runtime/context',
      'runtime/memory',
      'runtime/ownership',
      'runtime/races',
      'runtime/resumption',
      'runtime/stop_requests',
      'task/future',
      'task/future_task',
      'task/promise',
      'task/task',
      'compose/all_and_any',
      'compose/channel',
      'compose/combinators',
      'compose/locks_and_signals',
      'compose/random_trees',
      'compose/scope',
      'compose/sleep',
      'compose/timeout',
      'executor/admission',
      'executor/back_pressure',
      'executor/completion_service',
      'executor/conformance',
      'executor/hooks',
      'executor/invoke_all',
      'executor/invoke_any',
      'executor/lifecycle',
      'executor/load_control',
      'executor/loops',
      'executor/nested_waits',
      'executor/pool_races',
      'executor/priority',
      'executor/process',
      'executor/rejection',
      'executor/scheduling',
      'executor/serial_and_manual',
      'executor/sizing',
      'executor/stall_report',
      'executor/subclass',
      'executor/thread_factory',
      'executor/unread_failures',
      'executor/work',
      'observe/dump',
      'observe/stats',
      'observe/trace',
      'toolchain/await_expressions',
      'toolchain/run_time_mistakes',
    ],
    'build': {'dependencies': [test_base, coexec_dep], 'cpp_pch': 'support/support.hpp'},
  },
  # What these look for depends on the optimiser.
  'optimiser_tests': {
    'suites': ['runtime/deep_awaits'],
    'build': {'dependencies': [test_base, coexec_dep]},
    'options': optimised ? ['optimization=1'] : unoptimised,
  },
  'shared_object_tests': {
    'suites': ['toolchain/shared_objects'],
    'build': {'dependencies': test_base, 'link_with': plugins + shared_coexec},
  },
}

# These take longest, so they start first and the others run beside them.
long_suites = ['stall_report', 'pool_races']

foreach name, program : programs
  sources = []
  foreach path : program['suites']
    sources += path + '_test.cpp'
  endforeach
  runner = executable(
    name,
    sources,
    link_whole: support,
    override_options: program.get('options', unoptimised),
    kwargs: program['build'],
  )
  foreach path : program['suites']
    suite = path.split('/')[1]
    test(
      suite,
      runner,
      args: '--run_test=' + suite,
      env: test_env,
      priority: suite in long_suites ? 1 : 0,
      suite: path.split('/')[0],
      timeout: 600,
    )
  endforeach
endforeach

foreach suffix, standard : {'_cpp20': '-std=c++20', '_cpp23': '-std=c++23'}
  strict_user = executable(
    'strict_user' + suffix,
    'toolchain/strict_user.cpp',
    cpp_args: standard,
    dependencies: coexec_dep,
    override_options: ['optimization=2', 'warning_level=3', 'werror=true'],
  )
  test('strict_user' + suffix, strict_user, env: test_env, suite: 'toolchain')
endforeach

# UndefinedBehaviorSanitizer's check of dynamic types needs RTTI in every object.
if not sanitizers.contains('undefined')
  without_rtti = executable(
    'without_rtti',
    'toolchain/without_rtti.cpp',
    dependencies: coexec_dep,
    override_options: unoptimised + ['cpp_rtti=false'],
  )
  test('without_rtti', without_rtti, env: test_env, suite: 'toolchain')
endif

test(
  'misuse',
  find_program('toolchain/expect_errors.py'),
  args: [
    files('toolchain/misuse.cpp.in'),
    compiler.cmd_array(),
    ['-std=c++20', '-Wall', '-Werror', '-I' + meson.project_source_root() / 'include'],
  ],
  suite: 'toolchain',
  timeout: 300,
)

subdir('io')
subdir('interop')
subdir('observe')
subdir('docs')
foreach check : get_option('checks')
  subdir(check)
endforeach
