coexec_sources = files(
  'base/cpus.cpp',
  'base/errors.cpp',
  'base/native_thread.cpp',
  'base/pool_allocator.cpp',
  'base/synchronization.cpp',
  'base/text.cpp',
  'compose/scope_core.cpp',
  'compose/sleep.cpp',
  'compose/synchronization.cpp',
  'executor/batch.cpp',
  'executor/completion_queue.cpp',
  'executor/executor.cpp',
  'executor/executor_impl.cpp',
  'executor/executor_scope.cpp',
  'executor/executor_service.cpp',
  'executor/manual_executor.cpp',
  'executor/parallel_for.cpp',
  'executor/pool/admission.cpp',
  'executor/pool/admission_limiter.cpp',
  'executor/pool/builtin_queues.cpp',
  'executor/pool/custom_queue.cpp',
  'executor/pool/histogram.cpp',
  'executor/pool/pool_size_config.cpp',
  'executor/pool/pool_stats.cpp',
  'executor/pool/submitter_wait_queue.cpp',
  'executor/pool/thread_pool_impl.cpp',
  'executor/pool/worker.cpp',
  'executor/pool/worker_idle.cpp',
  'executor/pool/worker_manager.cpp',
  'executor/pool/worker_metrics.cpp',
  'executor/ref_counted_executor_impl.cpp',
  'executor/rejection_policy.cpp',
  'executor/schedule.cpp',
  'executor/serial_executor.cpp',
  'executor/thread_factory.cpp',
  'executor/thread_pool_executor.cpp',
  'interop/foreign_loop.cpp',
  'interop/handler_queue.cpp',
  'io/epoll_reactor.cpp',
  'io/file.cpp',
  'io/io_call.cpp',
  'io/io_executor.cpp',
  'io/io_thread.cpp',
  'io/reactor.cpp',
  'io/signal.cpp',
  'io/socket.cpp',
  'io/stream.cpp',
  'observe/dump.cpp',
  'observe/prometheus.cpp',
  'observe/trace.cpp',
  'observe/watchdog.cpp',
  'queue/segmented_queue.cpp',
  'runtime/blocking_wait_scheduler.cpp',
  'runtime/context_snapshot.cpp',
  'runtime/fallback_scheduler.cpp',
  'runtime/label.cpp',
  'runtime/task_context.cpp',
  'runtime/thread_context.cpp',
  'runtime/timer_thread.cpp',
  'runtime/timer_wheel.cpp',
  'runtime/unhandled_exception_reporter.cpp',
  'runtime/waiter.cpp',
  'task/foreign_awaiter.cpp',
  'task/future.cpp',
  'task/future_core.cpp',
  'task/future_wait.cpp',
  'task/runnable.cpp',
)

liburing = dependency('liburing', version: '>=2.3', required: get_option('io_uring'))
if liburing.found()
  coexec_sources += files('io/uring_reactor.cpp')
endif

coexec_private_deps = [
  liburing,
  declare_dependency(
    include_directories: include_directories('.'),
    # Only headers are used, so programs that link coexec need no Boost.
    dependencies: [
      dependency('boost', include_type: 'system').partial_dependency(compile_args: true, includes: true),
      dependency('threads'),
    ],
  ),
]

# Reading as one vector what was just stored as words stalls the processor, and the hot paths do little else.
library_args = ['-fno-semantic-interposition', '-fno-tree-slp-vectorize']
if liburing.found()
  library_args += '-DCOEXEC_HAS_LIBURING'
endif
if get_option('one_unit') or get_option('unity') != 'off'
  # GCC treats an included source file as a header, whose types should not use an anonymous namespace.
  library_args += compiler.get_supported_arguments('-Wno-subobject-linkage')
endif

# Much of the library is inline code, so only releases that share a minor version share a binary interface.
version_parts = meson.project_version().split('.')
abi_version = '.'.join([version_parts[0], version_parts[1]])

# The library's threads, and its hook for each thread's exit, outlive a dlclose of the shared object that contains their code.
stay_loaded = '-Wl,-z,nodelete'

coexec_library = library(
  'coexec',
  coexec_sources,
  include_directories: coexec_include,
  dependencies: coexec_private_deps,
  cpp_args: library_args,
  link_args: stay_loaded,
  override_options: get_option('one_unit') ? ['unity=on', 'unity_size=1000'] : [],
  version: meson.project_version(),
  soversion: abi_version,
  install: true,
)

coexec_dep = declare_dependency(
  link_with: coexec_library,
  link_args: stay_loaded,
  include_directories: coexec_include,
  dependencies: dependency('threads'),
)
