#define _GNU_SOURCE
#include "queues/unix_sockets.h"

#ifdef __linux__

#include <errno.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "queues/moments.h"
#include "queues/tcp.h"

#define MOST_LISTENERS 8
#define MOST_CLIENTS 1024 /* the kernel lists no more of a listener's queue than this */
#define EVENTS_AT_ONCE 64

/* A client goes by the inode of its own end of the connection. Several processes may accept from one listener, so the
   order of arrival alone would not tell which client a process has got. */
typedef struct {
    uint32_t inode;
    size_t seen;
    uint32_t clients[MOST_CLIENTS]; /* a ring of the latest to be seen waiting */
    int64_t connected[MOST_CLIENTS];
} Listener;

/* Guards all of the following. Events are taken and timed under it, so no reader meets a time that is out of date. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int events = -1, kernel = -1; /* an epoll set, and a netlink socket */
static bool has_failed;
static Listener listeners[MOST_LISTENERS];
static size_t listener_count;
static int64_t received[MOST_DESCRIPTORS];

static uint32_t inode_of(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 ? (uint32_t)status.st_ino : 0;
}

/* Ask the kernel for the inodes of a socket's peer, or of its waiting clients. Returns how many it gave. */
static size_t ask_for_inodes(uint32_t socket, uint32_t what, int attribute, uint32_t inodes[MOST_CLIENTS])
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req request;
    } question = {
        {.nlmsg_len = sizeof question, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = AF_UNIX, .udiag_states = ~0U, .udiag_ino = socket, .udiag_show = what, .udiag_cookie = {~0U, ~0U}},
    };
    static uint32_t answer[2 * MOST_CLIENTS];
    struct nlmsghdr *header = (struct nlmsghdr *)answer;
    ssize_t size = send(kernel, &question, sizeof question, MSG_NOSIGNAL) < 0 ? -1 : recv(kernel, answer, sizeof answer, 0);
    size -= (ssize_t)NLMSG_SPACE(sizeof(struct unix_diag_msg));
    if (size <= 0 || header->nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return 0;
    struct rtattr *field = (struct rtattr *)((char *)answer + NLMSG_SPACE(sizeof(struct unix_diag_msg)));
    for (; RTA_OK(field, size); field = RTA_NEXT(field, size)) {
        if (field->rta_type == attribute) {
            size_t count = RTA_PAYLOAD(field) / sizeof *inodes;
            count = count < MOST_CLIENTS ? count : MOST_CLIENTS;
            memcpy(inodes, RTA_DATA(field), count * sizeof *inodes);
            return count;
        }
    }
    return 0;
}

static void note_new_clients(Listener *listener, int64_t now)
{
    uint32_t waiting[MOST_CLIENTS];
    size_t count = ask_for_inodes(listener->inode, UDIAG_SHOW_ICONS, UNIX_DIAG_ICONS, waiting), known = count;
    /* They are listed in order of arrival, so the new ones follow the latest that was seen before. */
    while (known && !(listener->seen && waiting[known - 1] == listener->clients[(listener->seen - 1) % MOST_CLIENTS]))
        known--;
    for (; known < count; known++) {
        if (waiting[known]) { /* a client that has given up has no inode */
            listener->clients[listener->seen % MOST_CLIENTS] = waiting[known];
            listener->connected[listener->seen++ % MOST_CLIENTS] = now;
        }
    }
}

/* Connections are known by their descriptors, and listeners by the numbers after those. */
static void take_events(void)
{
    struct epoll_event taken[EVENTS_AT_ONCE];
    int count;
    do {
        count = epoll_wait(events, taken, EVENTS_AT_ONCE, 0);
        /* The program may close descriptors that it did not open. Their numbers are then its own. */
        has_failed |= count < 0 && errno != EINTR;
        int64_t now = moment_now();
        for (int index = 0; index < count; index++) {
            uint32_t number = taken[index].data.u32;
            if (number < MOST_DESCRIPTORS)
                received[number] = now;
            else if (number - MOST_DESCRIPTORS < listener_count)
                note_new_clients(&listeners[number - MOST_DESCRIPTORS], now);
        }
    } while (count == EVENTS_AT_ONCE);
}

static void *watch(void *unused)
{
    struct pollfd set = {.fd = events, .events = POLLIN};
    for (bool going = true; going;) {
        poll(&set, 1, -1);
        pthread_mutex_lock(&mutex);
        if (!has_failed)
            take_events();
        going = !has_failed;
        pthread_mutex_unlock(&mutex);
        /* Bounds the cost on a busy server, at the price of seeing events this much later. */
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    }
    return unused;
}

static bool start(void)
{
    pthread_t thread;
    sigset_t all, before;
    events = epoll_create1(EPOLL_CLOEXEC);
    kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    if (events < 0 || kernel < 0)
        return false;
    /* A thread starts with its parent's mask, and every signal is meant for one of the program's threads. */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    bool started = pthread_create(&thread, NULL, watch, NULL) == 0 && pthread_detach(thread) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

static bool add(int descriptor, uint32_t number, uint32_t wanted)
{
    struct epoll_event event = {.events = wanted | EPOLLET, .data.u32 = number};
    return epoll_ctl(events, EPOLL_CTL_ADD, descriptor, &event) == 0;
}

static Listener *listener_of(int descriptor)
{
    uint32_t inode = inode_of(descriptor);
    for (size_t index = 0; index < listener_count; index++)
        if (listeners[index].inode == inode)
            return &listeners[index];
    if (listener_count == MOST_LISTENERS || !add(descriptor, MOST_DESCRIPTORS + (uint32_t)listener_count, EPOLLIN))
        return NULL;
    Listener *listener = &listeners[listener_count++];
    listener->inode = inode;
    listener->seen = 0;
    return listener;
}

static int64_t time_of_connecting(const Listener *listener, int connection)
{
    uint32_t peer[MOST_CLIENTS];
    if (!ask_for_inodes(inode_of(connection), UDIAG_SHOW_PEER, UNIX_DIAG_PEER, peer))
        return 0;
    for (size_t seen = listener->seen; seen && listener->seen - seen < MOST_CLIENTS; seen--)
        if (listener->clients[(seen - 1) % MOST_CLIENTS] == peer[0])
            return listener->connected[(seen - 1) % MOST_CLIENTS];
    return moment_now(); /* it was accepted before it could be seen waiting */
}

int64_t unix_watch(int listening, int connection)
{
    int64_t connected = 0;
    pthread_mutex_lock(&mutex);
    has_failed = has_failed || (events < 0 && !start());
    Listener *listener = has_failed || connection >= MOST_DESCRIPTORS ? NULL : listener_of(listening);
    /* epoll drops an event that is no longer true when it is taken, as when the server has read the data already. A
       connection can nearly always be written to, so asking for that too keeps the event. */
    if (listener && add(connection, (uint32_t)connection, EPOLLIN | EPOLLOUT)) {
        received[connection] = moment_now();
        connected = time_of_connecting(listener, connection);
    }
    pthread_mutex_unlock(&mutex);
    return connected;
}

int64_t unix_received(int connection)
{
    pthread_mutex_lock(&mutex);
    if (!has_failed && events >= 0)
        take_events();
    int64_t moment = has_failed || events < 0 || connection >= MOST_DESCRIPTORS ? 0 : received[connection];
    pthread_mutex_unlock(&mutex);
    return moment;
}

void unix_forget(void)
{
    if (events >= 0 && !has_failed) {
        close(events);
        close(kernel);
    }
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    events = kernel = -1;
    has_failed = false;
    listener_count = 0;
}

#else

int64_t unix_watch(int listener, int connection)
{
    (void)listener, (void)connection;
    return 0;
}

int64_t unix_received(int connection)
{
    (void)connection;
    return 0;
}

void unix_forget(void) {}

#endif
