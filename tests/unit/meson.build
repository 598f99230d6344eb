subdir('disk')
subdir('link')

# Each name is a program, test_NAME.c, with what it links against.
unit_tests = {
  'acl': fs,
  'directory': disk_scratch,
  'journal': disk_scratch,
  'store': disk_bench,
  'store_random': disk_bench,
  'control': ctl,
  'link': net_rig,
  'manual': [ctl, manuals],
  'options': [options, fuse],
  'plan': replica,
  'quantity': options,
  'report': ctl,
  'wire': wire,
}

foreach name, dependencies : unit_tests
  test(name,
    executable('test_' + name, 'test_' + name + '.c', '../check_main.c',
      include_directories: '..',
      dependencies: [check, dependencies]),
    suite: 'unit', timeout: 120)
endforeach
