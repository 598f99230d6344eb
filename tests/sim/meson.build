sim_deps = [fs, brick]
sim = declare_dependency(
  dependencies: sim_deps,
  link_with: static_library('sim',
    'cluster.c', 'cluster_links.c', 'describe.c', 'fake_damage.c', 'fake_disk.c', 'fake_heal.c',
    'fake_index.c', 'fake_store.c', 'faults.c', 'history.c', 'kernel.c', 'listing.c', 'load.c',
    'model.c', 'model_refusal.c', 'monitor.c', 'network.c', 'operator.c', 'random_call.c',
    'random_config.c', 'scene.c', 'sim.c', 'story.c', 'tally.c', 'tree.c', 'volume.c',
    'volume_pages.c', 'workload.c', 'world.c',
    dependencies: sim_deps))

quick_seeds = get_option('b_sanitize') == 'none' ? '300' : '50'
test('seeds', executable('mwfs-sim', 'main.c', dependencies: sim),
  args: ['--seeds', quick_seeds], suite: 'sim', timeout: 600)

foreach name : ['absence', 'cache', 'commit', 'doubt', 'every_plan', 'healing', 'multi_write',
  'recovery', 'replay', 'routing', 'write_behind']
  test(name,
    executable('test_' + name, 'test_' + name + '.c', '../check_main.c',
      include_directories: '..',
      dependencies: [check, sim]),
    suite: 'sim', timeout: 300)
endforeach
