# Each example checks its own result, so running it is a test.
examples = [
  'sum_futures',
  'ride_request',
  'quotes_by_deadline',
  'saturation',
  'hedged_fan_out',
  'ordered_pipeline',
  'parallel_sort',
  'retry_in_virtual_time',
  'loopback_echo',
  'stuck_pool',
]
foreach name : examples
  test(name, executable(name, name + '.cpp', dependencies: coexec_dep), suite: 'examples')
endforeach

# The larger examples are tested by scripts. One that lacks a package is left out, unless tests were asked for.
must_test = get_option('tests').enabled()
spdlog = dependency('spdlog', include_type: 'system', required: must_test)
if spdlog.found()
  trace_id = executable('trace_id', 'trace_id.cpp', dependencies: [coexec_dep, spdlog], override_options: ['optimization=0'])
  test('trace_id', trace_id, suite: 'examples')
endif

script_env = {'PYTHONPATH': meson.current_source_dir() / 'common', 'PYTHONDONTWRITEBYTECODE': '1'}
# The first is io_uring wherever the kernel allows it.
backend_envs = {
  '': script_env + {'COEXEC_IO_BACKEND': ''},
  '-epoll': script_env + {'COEXEC_IO_BACKEND': 'epoll'},
}

common_dep = declare_dependency(
  link_with: static_library('common', 'common/file_walker.cpp', 'common/tcp_server.cpp', dependencies: coexec_dep),
  include_directories: include_directories('.'),
  dependencies: coexec_dep,
)

subdir('checksum')
subdir('count_tree')
subdir('http-server')
subdir('interop')
subdir('rpc')
