/* Call table_new on a thread of C's own, for one code that stands for `n_rows` rows. */
#include <pthread.h>
#include <stdint.h>

typedef int (*TableNew)(const void *, int64_t, int64_t, int64_t, int64_t, int64_t, const int64_t *, const void *, void **);
typedef struct { TableNew table_new; int64_t n_rows; int status; } Call;

static void *run(void *argument) {
    Call *call = argument;
    char code = 0;
    int64_t n_bins = 2;
    void *table;
    call->status = call->table_new(&code, 1, call->n_rows, 1, 0, 0, &n_bins, 0, &table);
    return 0;
}

int call_on_a_thread(TableNew table_new, int64_t n_rows) {
    Call call = {table_new, n_rows, -1};
    pthread_t thread;
    if (pthread_create(&thread, 0, run, &call) == 0) pthread_join(thread, 0);
    return call.status;
}
