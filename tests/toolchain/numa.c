/* A system whose threads run on node 0, and whose pages lie on the node PAGES_ON_NODE. */
#include <stdlib.h>
#include <sys/syscall.h>

long __wrap_syscall(long number, long first, unsigned *node_of_cpu, long pages, long targets,
                    int *node_of_page) {
    (void)first, (void)pages, (void)targets;
    if (number == SYS_getcpu) {
        *node_of_cpu = 0;
    } else {
        *node_of_page = atoi(getenv("PAGES_ON_NODE"));
    }
    return 0;
}
