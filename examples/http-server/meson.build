boost = dependency('boost', include_type: 'system').partial_dependency(compile_args: true, includes: true)
http_server = executable('http-server', 'main.cpp', 'connection.cpp', 'http.cpp', dependencies: [common_dep, boost])

curl = find_program('curl', required: must_test)
promtool = find_program('promtool', required: must_test)
wrk = find_program('wrk', required: must_test)
# Sanitizers quarantine freed memory, and a slow build cannot answer so many clients in time.
fast = get_option('optimization') in ['2', '3'] and not has_sanitizer

foreach backend, env : backend_envs
  settings = {'args': http_server, 'env': env + {'SANITIZERS': sanitizers}, 'suite': 'examples', 'timeout': 120}
  if curl.found() and promtool.found()
    test('http-server' + backend, find_program('talk_to_curl.py'), kwargs: settings)
  endif
  if wrk.found() and fast
    test('http-server-load' + backend, find_program('load_with_wrk.py'), is_parallel: false, kwargs: settings)
  endif
endforeach
