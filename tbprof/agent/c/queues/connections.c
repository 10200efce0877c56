#include "queues/connections.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/redirect.h"
#include "queues/moments.h"
#include "queues/request_lines.h"
#include "queues/tcp.h"
#include "queues/unix_sockets.h"

/* A client that takes longer than this, besides the network's time, to follow a handshake with a request was idle. */
#define LONGEST_PAUSE_AFTER_HANDSHAKE (50 * MILLISECOND)
#define ROUND_TRIPS_OF_A_HANDSHAKE 2

/* Written in accept(), without the GIL. Nobody else knows the descriptor by then. */
typedef struct {
    int64_t accepted; /* 0 once its first request has begun */
    int64_t arrived;  /* of the data that was waiting when it was accepted */
    struct in6_addr host;
    uint16_t port;
    bool is_unix;
} Connection;

static Connection connections[MOST_DESCRIPTORS];
static uint16_t descriptor_by_port[UINT16_MAX + 1];
static volatile bool has_overflowed;
static bool is_watching;

static _Thread_local struct {
    int descriptor;
    int64_t moment;
} last_read;

/* An IPv4 address as IPv6 spells it, so that one comparison serves for both. */
static struct in6_addr as_ipv6(struct in_addr address)
{
    struct in6_addr mapped = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(&mapped.s6_addr[12], &address, sizeof address);
    return mapped;
}

#ifdef __linux__

static void note_accepted(int listener, int descriptor, const struct sockaddr_storage *peer)
{
    int64_t now = moment_now(), arrived = now;
    Connection connection = {.accepted = now};
    TcpTimes times;
    if (peer->ss_family == AF_UNIX) {
        connection.is_unix = (arrived = unix_watch(listener, descriptor)) != 0;
    } else if (tcp_times(descriptor, &times)) {
        const struct sockaddr_in *ipv4 = (const void *)peer;
        const struct sockaddr_in6 *ipv6 = (const void *)peer;
        connection.host = peer->ss_family == AF_INET ? as_ipv6(ipv4->sin_addr) : ipv6->sin6_addr;
        connection.port = ntohs(peer->ss_family == AF_INET ? ipv4->sin_port : ipv6->sin6_port);
        descriptor_by_port[connection.port] = (uint16_t)descriptor;
        arrived = times.received;
        has_overflowed = has_overflowed || (now - arrived > MILLISECOND && tcp_listener_was_full(listener));
    }
    /* A client that has connected and said nothing is not waiting. */
    connection.arrived = arrived && arrived < now && unread_bytes(descriptor) ? arrived : now;
    connections[descriptor] = connection;
    request_line_forget(descriptor);
}

static int accept_and_note(int listener, struct sockaddr *address, socklen_t *size, int flags)
{
    if (!is_watching)
        return accept4(listener, address, size, flags);
    struct sockaddr_storage peer = {0};
    socklen_t length = sizeof peer;
    int descriptor = accept4(listener, (struct sockaddr *)&peer, &length, flags), error = errno;
    if (descriptor >= 0 && address) {
        memcpy(address, &peer, length < *size ? length : *size);
        *size = length;
    }
    if (descriptor >= 0 && descriptor < MOST_DESCRIPTORS)
        note_accepted(listener, descriptor, &peer);
    errno = error;
    return descriptor;
}

static ssize_t note_read(int descriptor, ssize_t size)
{
    last_read.descriptor = descriptor;
    last_read.moment = size > 0 && is_watching ? moment_now() : 0;
    return size;
}

static ssize_t recv_and_note(int descriptor, void *buffer, size_t size, int flags)
{
    ssize_t received = recv(descriptor, buffer, size, flags);
    if (is_watching && descriptor >= 0 && descriptor < MOST_DESCRIPTORS) {
        if (received > 0)
            request_line_read(descriptor, buffer, (size_t)received);
        else if (received == 0 || errno == ECONNRESET)
            request_line_forget(descriptor);
    }
    return note_read(descriptor, received);
}

static ssize_t read_and_note(int descriptor, void *buffer, size_t size)
{
    return note_read(descriptor, read(descriptor, buffer, size));
}

#endif

int64_t take_arrival_of_read(void)
{
    TcpTimes times;
    bool is_recent = last_read.moment && moment_now() - last_read.moment < MILLISECOND;
    forget_read();
    return is_recent && tcp_times(last_read.descriptor, &times) ? times.received : 0;
}

void forget_read(void)
{
    last_read.moment = 0;
}

/* The kernel knows only when the latest data came. That is right for a request which has lain unread, and it keeps idle
   connections and slow uploads out. But the server's first answers let more data in: the rest of a large body, or the
   request that follows a TLS handshake. So a connection's first request also gets its wait to be accepted. */
static int64_t arrival_on(int descriptor)
{
    static Connection unseen;
    Connection *connection = descriptor < MOST_DESCRIPTORS ? &connections[descriptor] : &unseen;
    int64_t accepted = connection->accepted;
    TcpTimes times = {0};
    connection->accepted = 0;
    if (connection != &unseen)
        request_line_forget(descriptor);
    if (!tcp_times(descriptor, &times))
        times.received = connection->is_unix ? unix_received(descriptor) : 0;
    if (!accepted || !times.received)
        return times.received;
    if (!times.sent)
        return (times.received > accepted ? times.received : accepted) - (accepted - connection->arrived);
    if (times.received - times.sent > times.round_trip + LONGEST_PAUSE_AFTER_HANDSHAKE)
        return times.received;
    int64_t with_handshake = connection->arrived + ROUND_TRIPS_OF_A_HANDSHAKE * times.round_trip;
    return with_handshake < times.received ? with_handshake : times.received;
}

static PyObject *arrival(PyObject *Py_UNUSED(module), PyObject *number)
{
    long descriptor = PyLong_AsLong(number);
    if (descriptor == -1 && PyErr_Occurred())
        return NULL;
    return PyLong_FromLongLong(descriptor < 0 || descriptor > INT_MAX ? 0 : arrival_on((int)descriptor));
}

static PyObject *inflow(PyObject *Py_UNUSED(module), PyObject *args)
{
    int descriptor;
    TcpTimes times = {0};
    if (!PyArg_ParseTuple(args, "i", &descriptor))
        return NULL;
    /* In this order, data that comes in between makes a message seem later, and never earlier. */
    int unread = unread_bytes(descriptor);
    tcp_times(descriptor, &times);
    return Py_BuildValue("LiL", (long long)times.bytes_received, unread, (long long)times.received);
}

static PyObject *descriptor_of_peer(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *text;
    unsigned short port;
    struct in_addr ipv4;
    struct in6_addr host = {0};
    if (!PyArg_ParseTuple(args, "sH", &text, &port))
        return NULL;
    if (inet_pton(AF_INET, text, &ipv4) == 1)
        host = as_ipv6(ipv4);
    else
        inet_pton(AF_INET6, text, &host);
    const Connection *connection = &connections[descriptor_by_port[port]];
    bool found = port && connection->port == port && memcmp(&connection->host, &host, sizeof host) == 0;
    return PyLong_FromLong(found ? descriptor_by_port[port] : -1);
}

static PyObject *descriptor_of_request(PyObject *Py_UNUSED(module), PyObject *line)
{
    char *text;
    Py_ssize_t size;
    return PyBytes_AsStringAndSize(line, &text, &size) < 0 ? NULL : PyLong_FromLong(descriptor_of_request_line(text, (size_t)size));
}

static PyObject *watch_library(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyTypeObject *type;
    int reads_sockets;
    if (!PyArg_ParseTuple(args, "O!p", &PyType_Type, &type, &reads_sockets))
        return NULL;
#ifdef __linux__
    const void *library = (const void *)type->tp_dealloc;
    redirect(library, "accept4", (void *)accept_and_note);
    redirect(library, "recv", (void *)recv_and_note);
    if (reads_sockets)
        redirect(library, "read", (void *)read_and_note);
#endif
    Py_RETURN_NONE;
}

static PyObject *watch_connections(PyObject *Py_UNUSED(module), PyObject *wanted)
{
    is_watching = wanted == Py_True;
    Py_RETURN_NONE;
}

static PyObject *take_overflow(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    bool overflowed = has_overflowed;
    has_overflowed = false;
    return PyBool_FromLong(overflowed);
}

static PyMethodDef methods[] = {
    {"arrival", arrival, METH_O, "arrival(descriptor): when the request that was just read from it arrived, or 0."},
    {"inflow", inflow, METH_VARARGS,
     "inflow(descriptor): the bytes that it has received, those of them not read yet, and when the last came."},
    {"descriptor_of_peer", descriptor_of_peer, METH_VARARGS, "descriptor_of_peer(host, port): -1 if none was accepted."},
    {"descriptor_of_request", descriptor_of_request, METH_O,
     "descriptor_of_request(b'GET /path'): the connection that was first to bring such a request, or -1."},
    {"watch_library", watch_library, METH_VARARGS,
     "watch_library(type, reads_sockets): hear of accept(), recv() and perhaps read() in the library that has `type`."},
    {"watch_connections", watch_connections, METH_O, "Turn the noting of connections on or off."},
    {"take_overflow", take_overflow, METH_NOARGS, "Whether a listen queue has been full since the last call."},
    {NULL, NULL, 0, NULL},
};

int connections_add_to(PyObject *module)
{
    pthread_atfork(NULL, NULL, unix_forget);
    return PyModule_AddFunctions(module, methods);
}
