ctl_deps = [options, rescue, net, ev, libmount]
ctl = declare_dependency(
  dependencies: ctl_deps,
  link_with: static_library('ctl',
    'address.c', 'advice.c', 'client.c', 'command_import.c', 'command_inspect.c',
    'command_keygen.c', 'command_members.c', 'command_metrics.c', 'command_plan.c',
    'command_recover.c', 'command_scrub.c', 'command_status.c', 'command_sync.c',
    'command_unmount.c', 'json.c', 'known_bricks.c', 'listener.c', 'metrics.c',
    'mount_table.c', 'plan_report.c', 'progress.c', 'report.c', 'server.c', 'status_text.c',
    'survivor_text.c', 'table.c', 'target.c', 'utab.c',
    dependencies: ctl_deps))
