project('mwfs', 'c',
  version: '0.1.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DMWFS_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2', '-Wvla'),
  language: 'c')

crypto = dependency('libcrypto', include_type: 'system')
ev = cc.find_library('ev', has_headers: 'ev.h')
fuse = dependency('fuse3', version: '>= 3.14', include_type: 'system')
glib = dependency('glib-2.0', version: '>= 2.70', include_type: 'system')
jansson = dependency('jansson', include_type: 'system')
libmount = dependency('mount', include_type: 'system')
sqlite = dependency('sqlite3', include_type: 'system')
ssl = dependency('libssl', version: '>= 1.1.1', include_type: 'system')
systemd = dependency('libsystemd', include_type: 'system')
threads = dependency('threads')
xxhash = dependency('libxxhash', include_type: 'system')

subdir('src')
subdir('man')
subdir('packaging')

check = dependency('check', required: get_option('tests'), include_type: 'system')
if check.found()
  subdir('tests')
endif
