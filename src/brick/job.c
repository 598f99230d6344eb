#include "brick/job.h"

#include <errno.h>

bool job_failure_is_harmless(const Job *job)
{
    bool only_reads =
        job->type == JOB_QUERY || job->type == JOB_LIST_CHANGES || job->type == JOB_READ_WANTED;
    bool is_damage = job->error->code == EUCLEAN || job->error->code == EBADMSG;
    return only_reads || (is_damage && (job->type == JOB_LOAD || !job_is_for_journal(job)));
}

void job_free(Job *job)
{
    block_unref(job->block);
    if (job->blocks)
        g_ptr_array_unref(job->blocks);
    g_clear_error(&job->error);
    g_bytes_unref(job->answer);
    g_bytes_unref(job->payload);
    if (job->cause)
        message_free(job->cause);
    g_free(job);
}
