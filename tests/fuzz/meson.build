# Only `run` builds these, with clang. Every build declares them, for clang-tidy's sake.
fuzz_common = static_library('fuzz',
  'choices.c', 'nonsense.c', 'samples.c', 'scratch.c', 'target.c',
  dependencies: disk, build_by_default: false)

# Each name is a program, fuzz_NAME.c, with its other sources and what it links against. Sources
# stand in for libraries of which it needs one file, as they build sooner.
fuzz_targets = {
  'brick': [['senseless_message.c', 'steady_system.c', 'stepped_host.c',
    '../../src/host/brick_disk.c', '../../src/host/hosted_brick.c', '../../src/host/scribe.c'],
    brick],
  'identity': [['blind_checksums.c', 'steady_system.c'], []],
  'journal': [['blind_checksums.c', 'steady_system.c'], []],
  'link': [['blind_checksums.c'], []],
  'options': [['../../src/options/option_table.c', '../../src/options/options.c',
    '../../src/options/quantity.c', '../../src/replica/plan.c'], []],
  'payload': [['blind_checksums.c'], []],
  'store': [['steady_system.c'], []],
}

foreach name, parts : fuzz_targets
  # Older ASan runtimes may crash at the start if the program's address is random.
  executable('fuzz_' + name, 'fuzz_' + name + '.c', parts[0],
    dependencies: [parts[1], disk], link_with: fuzz_common,
    link_args: ['-fsanitize=fuzzer', '-no-pie'], build_by_default: false)
endforeach
