programs_dep = dependency('', required: false)
if not is_variable('count_tree')
  subdir_done()
endif

# The example's own walker and counter, so that only the scheduling differs.
counting = {'objects': count_tree.extract_objects('counts.cpp'), 'cpp_args': '-DNDEBUG'}
serving = {'include_directories': include_directories('..'), 'cpp_args': '-DNDEBUG'}

wholes = {
  'COUNT_TREE_COEXEC': count_tree,
  'COUNT_TREE_BARE': executable('count-tree-bare', 'count_tree_bare.cpp', dependencies: common_dep, kwargs: counting),
  'RPC_COEXEC': rpc_programs[0],
  'RPC_BARE': executable('rpc-bare', 'rpc_bare.cpp', kwargs: serving),
}
if tbb.found()
  wholes += {
    'COUNT_TREE_TBB': executable('count-tree-tbb', 'count_tree_tbb.cpp', dependencies: [common_dep, tbb], kwargs: counting),
  }
endif
if has_recent_asio
  wholes += {'RPC_ASIO': executable('rpc-asio', 'rpc_asio.cpp', dependencies: [boost_headers, threads_dep], kwargs: serving)}
endif
foreach name, whole : wholes
  build.set_quoted('PERF_' + name, whole.full_path())
  targets += whole
endforeach

root = meson.project_source_root()
first = custom_target(
  input: root / 'README.md',
  output: 'first_coexec.cpp',
  command: [find_program(root / 'tests/docs/cpp_blocks.py'), 'print', '@INPUT@', '1'],
  capture: true,
)
targets += first
compile = cpp.cmd_array() + get_option('cpp_args') + ['-std=c++20', '-O2', '-I' + root / 'include', '-c', '-o', '/dev/null']
build.set_quoted('PERF_COMPILE', '\'' + '\' \''.join(compile) + '\'')
build.set_quoted('PERF_FIRST_COEXEC', first.full_path())
if has_recent_asio
  build.set_quoted('PERF_FIRST_ASIO', meson.current_source_dir() / 'first_asio.cpp')
endif
build.set_quoted('PERF_TREES', meson.current_build_dir() / 'trees')

programs_dep = declare_dependency(link_with: process)
