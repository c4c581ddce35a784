if compiler.get_id() != 'clang' or has_sanitizer
  error('The model checker needs Clang, and no sanitizer.')
endif

model_include = include_directories('.')
models = files(
  'models/completion_service.cpp',
  'models/future.cpp',
  'models/load_control.cpp',
  'models/mpmc_queue.cpp',
  'models/parking.cpp',
  'models/pool.cpp',
  'models/segmented_queue.cpp',
  'models/stealing_deque.cpp',
  'models/stop_requests.cpp',
  'models/timers.cpp',
)

modelled_sources = []
foreach source : coexec_sources
  path = '@0@'.format(source)
  if not path.contains('src/io/') and not path.endswith('base/cpus.cpp')
    modelled_sources += source
  endif
endforeach

checker = static_library(
  'model_checker',
  files(
    'checker/atomic_access.cpp',
    'checker/compiler_hooks.cpp',
    'checker/heap.cpp',
    'checker/kernel.cpp',
    'checker/main.cpp',
    'checker/relacy_bridge.cpp',
    'checker/report.cpp',
    'checker/shadow.cpp',
    'checker/system_calls.cpp',
  ),
  include_directories: model_include,
  # Relacy switches between fibres with a longjmp that a fortified C library refuses.
  cpp_args: '-U_FORTIFY_SOURCE',
  override_options: ['optimization=2', 'unity=off'],
  pic: false,
)

model_link_args = ['-no-pie']
foreach line : import('fs').read('checker/system_calls.cpp').split('\n')
  if line.startswith('REPLACES(')
    model_link_args += '-Wl,--wrap=' + line.split('(')[1].split(',')[0]
  endif
endforeach

model_args = [
  '-DCOEXEC_ATOMICS_HEADER="checker/atomics.hpp"',
  '-DCOEXEC_TINY_SIZES',
  # For its hooks at each plain access. The checker supplies them, so this is no link argument.
  '-fsanitize=thread',
  '-fno-sanitize-thread-func-entry-exit',
  '-femulated-tls',
  '-fno-c++-static-destructors',
  '-gline-tables-only',
]

# Never built. It lists each model's own command for clang-tidy and editors.
static_library(
  'models_apart',
  models,
  cpp_args: model_args,
  include_directories: [model_include, coexec_include],
  dependencies: coexec_private_deps,
  override_options: ['unity=off'],
  build_by_default: false,
)

foreach mode : ['plain', 'mutated']
  parts = []
  foreach part, sources : {'library': modelled_sources, 'models': models}
    name = '@0@_@1@'.format(mode, part)
    tree = meson.current_build_dir() / name + '.tree'
    combined = custom_target(
      output: name + '.cpp',
      input: sources,
      command: [find_program('combine.py'), '@OUTPUT@', mode, '@INPUT@'],
      build_always_stale: true,
      build_by_default: false,
    )
    parts += static_library(
      name,
      combined,
      # Quoted and angled includes alike find a mutated header before the shipped one.
      cpp_args: model_args + ['-I' + tree / 'include', '-I' + tree / 'src'] + [
        '-I' + meson.project_source_root() / 'include',
        '-I' + meson.project_source_root() / 'src',
      ],
      include_directories: model_include,
      dependencies: dependency('boost').partial_dependency(compile_args: true, includes: true),
      override_options: ['optimization=1', 'unity=off'],
      pic: false,
    )
  endforeach
  # The checker comes first, so that its copies of inline functions, which have no hooks, are the ones kept.
  executable('model_check_' + mode, link_whole: [checker] + parts, link_args: model_link_args, link_language: 'cpp')
endforeach
