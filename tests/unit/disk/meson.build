# Sources, not a library: scratch.c replaces system calls, so it must be linked in whole.
disk_scratch = declare_dependency(sources: files('scratch.c'), dependencies: disk)
disk_bench = declare_dependency(
  sources: files('bench.c', 'calls.c', 'compare.c', 'follower.c'), dependencies: disk_scratch)
