package pgengine

import (
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	st "github.com/paddock/paddock/internal/storage/storagetest"
	"github.com/paddock/paddock/internal/testenv"
)

func TestConnectionToUnreachableHostTimesOut(t *testing.T) {
	testenv.SkipIfShort(t, "waits for TCP timeouts")
	t.Parallel()
	for name, unanswered := range map[string]string{"waiting": "", "sending": "SELECT"} {
		t.Run(name, func(t *testing.T) {
			listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
			st.OK(t, err)
			defer listener.Close()
			config, err := configure("postgres://"+listener.Addr().String(), 2*time.Second)
			st.OK(t, err)
			client, err := config.ConnConfig.DialFunc(t.Context(), "tcp", listener.Addr().String())
			st.OK(t, err)
			defer client.Close()
			server, err := listener.AcceptTCP()
			st.OK(t, err)
			defer server.Close()

			dropPackets(t, server)
			st.OK(t, errOf(io.WriteString(client, unanswered)))
			st.OK(t, client.SetDeadline(time.Now().Add(time.Minute))) // the defaults take longer
			_, err = client.Read(make([]byte, 1))
			if st.Is(t, err, syscall.ETIMEDOUT); !isTransient(err) {
				t.Errorf("%v would not be tried again", err)
			}
		})
	}
}

// dropPackets makes a socket drop every packet and send none.
func dropPackets(t *testing.T, conn *net.TCPConn) {
	st.OK(t, conn.SetKeepAlive(false))
	raw, err := conn.SyscallConn()
	st.OK(t, err)
	dropAll := &unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	st.OK(t, raw.Control(func(fd uintptr) {
		err = unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, dropAll)
	}))
	if errors.Is(err, syscall.EPERM) {
		testenv.Missing(t, "this kernel lets only root filter a TCP socket")
	}
	st.OK(t, err)
}
