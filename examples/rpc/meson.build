protocol = static_library('protocol', 'protocol.cpp', dependencies: common_dep)
rpc_programs = [
  executable('rpc_server', 'server.cpp', link_with: protocol, dependencies: common_dep),
  executable('rpc_client', 'client_main.cpp', 'client.cpp', link_with: protocol, dependencies: common_dep),
]
script = find_program('talk_to_python.py')
foreach backend, env : backend_envs
  test('rpc' + backend, script, args: rpc_programs, env: env, suite: 'examples', timeout: 120)
endforeach
