#include "brick/job.h"

void job_free(Job *job)
{
    block_unref(job->block);
    if (job->blocks)
        g_ptr_array_unref(job->blocks);
    g_clear_error(&job->error);
    g_bytes_unref(job->answer);
    if (job->cause)
        message_free(job->cause);
    g_free(job);
}
