foreach name, sources : {'soak': ['loads.cpp', 'soak.cpp'], 'scaling': ['scaling.cpp']}
  executable(name, sources, dependencies: [test_base, coexec_dep], link_with: support, override_options: unoptimised)
endforeach
