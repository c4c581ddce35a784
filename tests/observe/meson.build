promtool = find_program('promtool', required: get_option('tests').enabled())
if promtool.found()
  test(
    'formats',
    find_program('check_formats.py'),
    args: [
      executable('print_formats', 'print_formats.cpp', dependencies: coexec_dep, override_options: unoptimised),
      promtool.full_path(),
    ],
    env: test_env,
    suite: 'observe',
    timeout: 120,
  )
endif
