sim_deps = [fs, brick]
sim = declare_dependency(
  dependencies: sim_deps,
  link_with: static_library('sim',
    'chronicle.c', 'cluster.c', 'cluster_links.c', 'commons.c', 'describe.c', 'fake_damage.c',
    'fake_disk.c', 'fake_heal.c', 'fake_index.c', 'fake_store.c', 'faults.c', 'history.c',
    'kernel.c', 'kernel_cache.c', 'listing.c', 'load.c', 'model.c', 'model_refusal.c', 'monitor.c',
    'network.c', 'open_file.c', 'operator.c', 'peek.c', 'random_call.c', 'random_config.c',
    'scene.c', 'shared_story.c', 'sim.c', 'story.c', 'tally.c', 'tree.c', 'volume.c',
    'volume_pages.c', 'workload.c', 'world.c',
    dependencies: sim_deps))

is_sanitized = get_option('b_sanitize') != 'none'
mwfs_sim = executable('mwfs-sim', 'main.c', dependencies: sim)
test('seeds', mwfs_sim, args: ['--seeds', is_sanitized ? '50' : '300'], suite: 'sim', timeout: 600)
test('shared_seeds', mwfs_sim, args: ['--shared', '--seeds', is_sanitized ? '30' : '150'],
  suite: 'sim', timeout: 600)

foreach name : ['absence', 'bounds', 'cache', 'commit', 'doubt', 'every_plan', 'healing',
  'lease', 'multi_write', 'recovery', 'replay', 'routing', 'sharing', 'write_behind', 'yielding']
  test(name,
    executable('test_' + name, 'test_' + name + '.c', '../check_main.c',
      include_directories: '..',
      dependencies: [check, sim]),
    suite: 'sim', timeout: 300)
endforeach
