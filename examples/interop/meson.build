cpp = meson.get_compiler('cpp')

# glibc starts AIO's threads unseen by the sanitizers, which cannot run code on a thread that they do not know.
if not has_sanitizer
  aio_deps = [coexec_dep, cpp.find_library('rt', required: false)]
  test('posix_aio', executable('posix_aio', 'posix_aio.cpp', dependencies: aio_deps), suite: 'examples')
endif

folly = dependency('libfolly', method: 'pkg-config', required: false, include_type: 'system')
if folly.found()
  # Its pkg-config file leaves these out.
  folly_needs = [cpp.find_library('glog'), cpp.find_library('fmt'), cpp.find_library('boost_context')]
  folly_awaits_future = executable(
    'folly_awaits_future',
    'folly_awaits_future.cpp',
    cpp_args: '-DGLOG_USE_GLOG_EXPORT',
    dependencies: [coexec_dep, folly, folly_needs],
  )
  test('folly_awaits_future', folly_awaits_future, suite: 'examples')
endif
