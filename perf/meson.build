# driver/       coexec-bench, which has the contestants take turns
# scenarios/    the loops, task bodies and checks that all native contestants share
# contestants/  a program for each library, holding only its adapter
# programs/     what the example programs are timed beside
# report.py     ratios, targets, the table and the chart, from a run's saved results

benchmark_dep = dependency('benchmark', required: get_option('perf'), include_type: 'system')
if not benchmark_dep.found()
  subdir_done()
endif

cpp = meson.get_compiler('cpp')
threads_dep = dependency('threads')
boost_headers = dependency('boost', required: false, include_type: 'system')

process = static_library('process', 'process.cpp')

scenarios_dep = declare_dependency(
  link_whole: static_library(
    'scenarios',
    'scenarios/file_reads.cpp',
    'scenarios/malloc_count.cpp',
    'scenarios/serve.cpp',
    'scenarios/tally.cpp',
    'scenarios/tcp_echo.cpp',
  ),
  dependencies: threads_dep,
)

tbb = dependency('tbb', version: '>=2021', required: false, include_type: 'system')
has_recent_asio = boost_headers.found() and cpp.has_header('boost/asio/cancel_after.hpp', dependencies: boost_headers)

build = configuration_data()
targets = []
subdir('programs')

# Each native contestant: its dependencies, and what to tell someone who lacks them.
natives = {
  'coexec': {'needs': 'nothing', 'deps': [coexec_dep]},
  'coexec_composition': {'needs': 'nothing', 'deps': [coexec_dep]},
  'coexec_io': {'needs': 'nothing', 'deps': [coexec_dep]},
  'coexec_options': {'needs': 'nothing', 'deps': [coexec_dep]},
  'coexec_tasks': {'needs': 'nothing', 'deps': [coexec_dep]},
  'programs': {'needs': 'the examples', 'deps': [programs_dep]},
  'folly': {
    'needs': 'folly, glog and fmt',
    'deps': [
      dependency('libfolly', required: false, include_type: 'system'),
      cpp.find_library('glog', required: false),
      cpp.find_library('fmt', required: false),
      declare_dependency(compile_args: '-DGLOG_USE_GLOG_EXPORT'),
    ],
  },
  'tbb': {'needs': 'oneTBB', 'deps': [tbb]},
  'taskflow': {'needs': 'Taskflow 4', 'header': 'taskflow/core/task_group.hpp'},
  'asio': {'needs': 'Boost', 'deps': [boost_headers]},
  'asio_coroutines': {'needs': 'Boost 1.86', 'deps': [boost_headers], 'header': 'boost/asio/cancel_after.hpp'},
  'asio_io': {'needs': 'Boost 1.80', 'deps': [boost_headers], 'header': 'boost/asio/deferred.hpp'},
  'liburing': {'needs': 'liburing 2.3', 'deps': [liburing]},
  'cobalt': {
    'needs': 'Boost.Cobalt',
    'deps': [dependency('boost', modules: 'cobalt', required: false, include_type: 'system')],
  },
  'moodycamel': {'needs': 'concurrentqueue', 'header': 'concurrentqueue/concurrentqueue.h'},
  'lockfree': {'needs': 'Boost', 'deps': [boost_headers]},
  'bare': {'needs': 'nothing'},
}

programs = []
missing = []
foreach name, native : natives
  deps = native.get('deps', [])
  found = 'header' not in native or cpp.has_header(native['header'], dependencies: deps)
  foreach dep : deps
    found = found and dep.found()
  endforeach

  if found
    # Peers are timed without their debug checks.
    targets += executable(
      'contestant-' + name,
      'contestants' / name + '.cpp',
      cpp_args: '-DNDEBUG',
      dependencies: [scenarios_dep, deps],
    )
    programs += name
  else
    missing += '@0@ (needs @1@)'.format(name, native['needs'])
  endif
endforeach

java = find_program('java', required: false)
javac = find_program('javac', required: false, version: '>=17')
if java.found() and javac.found()
  java_sources = []
  foreach name : ['Pools', 'Saturation', 'Serve', 'Tally', 'Tasks', 'Timeouts', 'Trees']
    java_sources += 'contestants/jdk' / name + '.java'
  endforeach
  targets += custom_target(
    input: java_sources,
    output: 'Serve.class',
    command: [javac, '-Xlint:all', '-d', '@OUTDIR@', '@INPUT@'],
    build_by_default: true,
  )
  configure_file(input: 'contestants/jdk/launch.in', output: 'contestant-jdk', configuration: {'JAVA': java.full_path()})
  programs += 'jdk'
else
  missing += 'jdk (needs JDK 17)'
endif

missing_text = missing.length() == 0 ? 'none' : ', '.join(missing)
summary({'Contestants': ' '.join(programs), 'Missing': missing_text}, section: 'Benchmarks')

build.set_quoted('PERF_PROGRAMS', ' '.join(programs))
build.set_quoted('PERF_MISSING', missing_text)
build.set_quoted('PERF_COMPILER', '@0@ @1@ -O@2@'.format(cpp.get_id(), cpp.version(), get_option('optimization')))
build.set_quoted('PERF_LINKING', get_option('default_library') == 'static' ? 'static' : 'shared')
configure_file(output: 'perf_build.hpp', configuration: build)

targets += executable(
  'coexec-bench',
  'driver/contest.cpp',
  'driver/machine.cpp',
  'driver/main.cpp',
  'driver/options.cpp',
  'driver/own_costs.cpp',
  'driver/roster.cpp',
  'driver/sampler.cpp',
  'driver/table.cpp',
  'driver/workloads.cpp',
  link_with: process,
  dependencies: [benchmark_dep, threads_dep],
)

# All that a run needs, which leaves out most of the examples.
alias_target('bench', targets)
