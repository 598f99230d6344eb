#include "mount/background.h"

#include "base/log.h"
#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

static int ready_pipe = -1;

static int await_child(pid_t child, int ready)
{
    char byte;
    if (TEMP_FAILURE_RETRY(read(ready, &byte, 1)) == 1)
        return byte;
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return EXIT_FAILURE;
    if (WIFSIGNALED(status))
        log_error("the daemon was ended by a signal: %s", strsignal(WTERMSIG(status)));
    return WIFEXITED(status) && WEXITSTATUS(status) != 0 ? WEXITSTATUS(status) : EXIT_FAILURE;
}

bool background_begin(bool is_helper, GError **error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail_errno(error, "cannot make a pipe");
    pid_t child = fork();
    if (child < 0)
        return fail_errno(error, "cannot start the daemon");
    if (child > 0) {
        close(ends[1]);
        int status = await_child(child, ends[0]);
        _exit(is_helper ? helper_exit_status(status) : status);
    }
    // The daemon outlives its caller, and must not keep that one's pipes and locks open.
    ready_pipe = ends[1];
    close_range(STDERR_FILENO + 1, (unsigned)ready_pipe - 1, 0);
    close_range((unsigned)ready_pipe + 1, ~0U, 0);
    return true;
}

void background_detach(int status)
{
    if (ready_pipe < 0)
        return;
    openlog("mwfs", LOG_PID, LOG_DAEMON);
    log_set_sink(log_to_syslog);
    setsid();
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int standard = STDIN_FILENO; null >= 0 && standard <= STDERR_FILENO; standard++)
        dup2(null, standard);
    if (null > STDERR_FILENO)
        close(null);
    if (write(ready_pipe, &(char){(char)status}, 1) != 1)
        log_warning("the command that started this mount has gone");
    close(ready_pipe);
    ready_pipe = -1;
}
