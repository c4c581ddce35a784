project(
  'coexec',
  'cpp',
  version: '0.2.0',
  meson_version: '>=1.0.0',
  default_options: ['buildtype=release', 'warning_level=3', 'default_library=static'],
)

compiler = meson.get_compiler('cpp')
# GCC 16.1 skips destructors after `auto [a, b] = co_await ...`.
minimum_versions = {'gcc': '>=16.2', 'clang': '>=22'}
if compiler.get_id() not in minimum_versions or not compiler.version().version_compare(minimum_versions[compiler.get_id()])
  error(
    'coexec needs GCC 16.2 or later, or Clang 22 or later, but the compiler is @0@ @1@. Set CXX to a supported one.'.format(
      compiler.get_id(),
      compiler.version(),
    ),
  )
endif
# Clang has no standard library of its own, and may select that of an older GCC.
libstdcxx_release = compiler.get_define('_GLIBCXX_RELEASE', prefix: '#include <version>')
if not libstdcxx_release.version_compare('>=16')
  error(
    'coexec needs libstdc++ 16 or later, but the compiler uses @0@. Pass Clang --gcc-install-dir, as docs/install.md shows.'.format(
      libstdcxx_release == '' ? 'another standard library' : 'libstdc++ ' + libstdcxx_release,
    ),
  )
endif

# Meson 1.0 rejects cpp_std=c++23, and warns about the spelling with one dash. This argument also overrides the
# cpp_std that a parent project sets.
add_project_arguments('--std=c++23', language: 'cpp')

# b_sanitize is a string before Meson 1.8, and an array since.
sanitizers = '@0@'.format(get_option('b_sanitize'))
has_sanitizer = sanitizers not in ['none', '[]']
is_checked_build = get_option('debug') or has_sanitizer or 'model' in get_option('checks')
if get_option('assertions').disable_auto_if(not is_checked_build).allowed()
  add_project_arguments('-DCOEXEC_ASSERTIONS', language: 'cpp')
endif

coexec_include = include_directories('include')
subdir('src')

install_subdir('include/coexec', install_dir: get_option('includedir'))
static_only = get_option('default_library') == 'static'
# Given the library itself, Meson would pass the flags of our Boost on to every user.
import('pkgconfig').generate(
  name: 'coexec',
  description: 'C++ executors whose results can be blocked on or awaited',
  libraries: ['-L${libdir}', '-lcoexec', stay_loaded, dependency('threads')],
  requires: static_only ? liburing : [],
  libraries_private: get_option('default_library') == 'both' and liburing.found() ? '-luring' : [],
)
subdir('cmake')
meson.override_dependency('coexec', coexec_dep)

# A project that embeds coexec gets only the library unless it asks for more.
foreach part : ['examples', 'tests', 'perf']
  if get_option(part).disable_auto_if(meson.is_subproject()).allowed()
    subdir(part)
  endif
endforeach
