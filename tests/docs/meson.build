# Every C++ block of a page in the root directory or in docs/ is a whole program, which must build and exit with 0.
fs = import('fs')
cpp_blocks = find_program('cpp_blocks.py')
listing = run_command(cpp_blocks, 'list', meson.project_source_root(), check: true)
# The blocks' #line directives make GCC judge their coroutine frames as if they were in a header.
doc_args = compiler.get_supported_arguments('-Wno-subobject-linkage') + boost_asio_args
# The Asio programs need Boost's headers, which may be outside the compiler's search path.
doc_dependencies = [coexec_dep, boost_test.partial_dependency(compile_args: true, includes: true)]

sources = {}
foreach entry : listing.stdout().split()
  page = meson.project_source_root() / entry.split(':')[0]
  # Reading a page makes Meson configure again when it changes, and so notice new blocks.
  fs.read(page)

  foreach index : range(entry.split(':')[1].to_int())
    number = (index + 1).to_string()
    name = 'doc_' + fs.stem(page).to_lower().underscorify() + '_' + number
    sources += {name: configure_file(output: name + '.cpp', command: [cpp_blocks, 'print', page, number], capture: true)}
  endforeach
endforeach

# Never linked. Its objects share one precompiled header, which Meson builds for each target.
all_sources = []
foreach name, source : sources
  all_sources += source
endforeach
doc_objects = static_library(
  'doc_objects',
  all_sources,
  cpp_args: doc_args + pch_args,
  cpp_pch: 'pch/umbrella.hpp',
  dependencies: doc_dependencies,
  override_options: unoptimised + ['unity=off'],
  build_by_default: false,
)

foreach name, source : sources
  program = executable(name + '_cpp23', objects: doc_objects.extract_objects(source), dependencies: coexec_dep)
  test(name + '_cpp23', program, suite: 'docs')

  # This one has no precompiled header, so it also shows that the block has its #include lines. Under a sanitizer
  # it would only run the same library code again.
  if not has_sanitizer
    program = executable(
      name + '_cpp20',
      source,
      cpp_args: doc_args + '-std=c++20',
      dependencies: doc_dependencies,
      override_options: unoptimised,
    )
    test(name + '_cpp20', program, suite: 'docs')
  endif
endforeach
