/* Preloaded into a server that cannot be told where to listen, it binds to loopback instead of everywhere. */
#define _DEFAULT_SOURCE
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int socket, const struct sockaddr *address, socklen_t length) {
  struct sockaddr_in local;
  if (address->sa_family == AF_INET && length >= sizeof local) {
    local = *(const struct sockaddr_in *)address;
    local.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return (int)syscall(SYS_bind, socket, &local, sizeof local);
  }
  return (int)syscall(SYS_bind, socket, address, length);
}
