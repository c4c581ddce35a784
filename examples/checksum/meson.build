libcrypto = dependency('libcrypto', include_type: 'system', required: must_test)
if not libcrypto.found()
  subdir_done()
endif

checksum = executable('checksum', 'main.cpp', dependencies: [common_dep, libcrypto])
script = find_program('compare_with_sha256sum.py')
foreach backend, env : backend_envs
  test('checksum' + backend, script, args: checksum, env: env, suite: 'examples', timeout: 120)
endforeach
