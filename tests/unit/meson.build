subdir('disk')
subdir('link')

# Each name is a program, test_NAME.c, with what it links against.
unit_tests = {
  'acl': fs,
  'cache_bounds': fs,
  'directory': disk_scratch,
  'early': disk_bench,
  'journal': disk_scratch,
  'large_index': disk_scratch,
  'scribe': [disk_scratch, host],
  'store': disk_bench,
  'store_heal': disk_bench,
  'store_random': disk_bench,
  'control': ctl,
  'frame': net_samples,
  'greeting': server,
  'link': net_rig,
  'link_faults': net_rig,
  'link_names': [net_rig, mock_resolver],
  'link_settings': net_rig,
  'link_speed': [net_samples, net],
  'manual': [ctl, manuals],
  'notifier': kernel,
  'options': [options, fuse],
  'outbox': net,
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
