# The files behind find_package(coexec). Meson's own cmake module would need CMake to build coexec.
package_dir = get_option('libdir') / 'cmake' / 'coexec'

package = {
  'VERSION': meson.project_version(),
  'MAJOR_VERSION': version_parts[0],
  'STAY_LOADED': stay_loaded,
  'KIND': static_only ? 'STATIC' : 'SHARED',
  'LIBRARY': static_only ? 'libcoexec.a' : 'libcoexec.so.' + meson.project_version(),
  'PACKAGE_DIR': get_option('prefix') / package_dir,
  'INCLUDE_DIR': get_option('prefix') / get_option('includedir'),
  'NEEDS_LIBURING': (static_only and liburing.found()).to_string(),
}
foreach name : ['coexecConfig.cmake', 'coexecConfigVersion.cmake']
  configure_file(input: name + '.in', output: name, configuration: package, install_dir: package_dir)
endforeach
