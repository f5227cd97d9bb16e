package landlock

import (
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor"
)

func testSwappedArguments(t *testing.T, e executor.Executor) {
	dir, check := canaryFile(t)
	b := open(t, e, dir)
	b.write("file", "")
	b.want(b.probe("swapped arguments", dir+"/file", canary(t, "tcp", "127.0.0.1:0").(*net.TCPAddr).Port), "")
	check()
}

// probeSwappedArguments makes calls while another thread switches their memory,
// their descriptor and their link between something of its own and a canary.
func probeSwappedArguments(args []string) {
	// The race detector does not watch mapped memory.
	memory, err := unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	expect("mmap", err, 0)
	address, name := (*unix.RawSockaddrInet4)(unsafe.Pointer(&memory[0])), memory[64:]
	address.Family, address.Addr = unix.AF_INET, loopback(0).Addr
	_, own := newListener(1024)
	names, ports := [2]string{"file", args[0]}, [2]int{own.Port, number(args[1])}
	var files [2]int
	for i := range files {
		files[i], _ = unix.Open(names[i], unix.O_RDONLY, 0)
	}
	fd, _ := unix.Dup(files[0])
	go func() {
		for i := 0; ; i ^= 1 {
			copy(name, names[i]+"\x00")
			memory[2], memory[3] = byte(ports[i]>>8), byte(ports[i])
			_ = unix.Dup3(files[i], fd, 0)
			_ = os.Symlink(names[i], "next")
			_ = os.Rename("next", "link")
		}
	}()
	for range 100 {
		_ = call(unix.SYS_FCHMODAT, unix.AT_FDCWD, name, 0o600)
		_ = unix.Fchmod(fd, 0o600)
		_ = unix.Chmod("link", 0o600)
		socket := newSocket(unix.AF_INET, 0)
		_ = call(unix.SYS_CONNECT, socket, memory, unix.SizeofSockaddrInet4)
		unix.Close(socket)
	}
}

func testInterruptions(t *testing.T, e executor.Executor) {
	b := open(t, e)
	b.want(b.probe("interruptions"), "")
}

// probeInterruptions makes calls from several threads that keep getting signals.
func probeInterruptions([]string) {
	var workers sync.WaitGroup
	for worker := range 3 {
		workers.Go(func() {
			runtime.LockOSThread()
			thread := unix.Gettid()
			go func() {
				for unix.Tgkill(os.Getpid(), thread, unix.SIGURG) == nil {
					time.Sleep(200 * time.Microsecond)
				}
			}()
			for i := range 15 {
				address := &unix.SockaddrUnix{Name: fmt.Sprint(worker, "-", i)}
				server, client := newSocket(unix.AF_UNIX, 0), newSocket(unix.AF_UNIX, 0)
				expect("bind", unix.Bind(server, address), 0)
				expect("listen", unix.Listen(server, 1), 0)
				expect("chmod", unix.Chmod(address.Name, 0o700), 0)
				if err := unix.Connect(client, address); !errors.Is(err, unix.EISCONN) { // as after any restarted connect
					expect("connect", err, 0)
				}
			}
		})
	}
	workers.Wait()
}
