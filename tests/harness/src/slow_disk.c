/* Preloaded into a server: each sync takes as many milliseconds as the file $SYNC_DELAY_FILE says. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void delay(void) {
    long ms = 0;
    FILE *file = fopen(getenv("SYNC_DELAY_FILE"), "re");
    if (file == NULL) return;
    if (fscanf(file, "%ld", &ms) != 1) ms = 0;
    fclose(file);
    struct timespec left = {ms / 1000, ms % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0) {}
}

int fsync(int fd) { delay(); return syscall(SYS_fsync, fd); }
int fdatasync(int fd) { delay(); return syscall(SYS_fdatasync, fd); }
