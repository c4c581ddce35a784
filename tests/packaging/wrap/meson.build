# A user's Meson project. scripts/checks/packages copies it, and adds the programs and subprojects/coexec.wrap.
project('user', 'cpp', default_options: ['cpp_std=c++20', 'warning_level=3', 'werror=true'])

coexec = dependency('coexec')
foreach name : ['first', 'loopback_echo']
  executable(name, name + '.cpp', dependencies: coexec)
endforeach
