count_tree = executable('count_tree', 'main.cpp', 'counts.cpp', dependencies: common_dep)
script = find_program('compare_with_wc.py')
test('count_tree', script, args: count_tree, env: script_env, suite: 'examples', timeout: 120)
