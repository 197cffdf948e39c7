// busy [THREADS]: keeps that many threads spinning, or as many as OpenMP chooses. Prints its id
// once they run, and ends by itself in case nobody ends it.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char **words) {
    alarm(60);
    if (count > 1)
        omp_set_num_threads((int)strtol(words[1], NULL, 10));
#pragma omp parallel
    {
#pragma omp barrier
        if (omp_get_thread_num() == 0) {
            printf("%d\n", (int)getpid());
            fflush(stdout);
        }
        for (volatile unsigned turns = 0;; turns++)
            continue;
    }
}
