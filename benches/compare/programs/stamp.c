/* A job that appends the time and a label to a file, and ends: stamp FILE LABEL */
#include <stdio.h>
#include <time.h>

int main(int argc, char **argv) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    FILE *log = argc == 3 ? fopen(argv[1], "a") : NULL;
    return !log || fprintf(log, "%ld.%09ld %s\n", (long)now.tv_sec, now.tv_nsec, argv[2]) < 0;
}
