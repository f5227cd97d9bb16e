package pgengine

import (
	"context"
	"crypto/tls"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/paddock/paddock/internal/storage"
)

// isTransient reports whether an operation that failed with err may succeed if retried.
func isTransient(err error) bool {
	if err == nil || errors.Is(err, context.Canceled) {
		return false
	}
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch cause.Code {
		case "57P01", "57P02", "57P03", "57P05", // stopping, crashed, starting, idle for too long
			"25P03", "25006", // idle in a transaction for too long, not yet the primary
			"53300", "40001", "40P01": // too many connections, lost a race
			return true
		case "23505":
			return cause.ConstraintName == "contents_by_hash" // two writers stored the same blob at once
		}
		return strings.HasPrefix(cause.Code, "08")
	}
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return true
	}
	if _, ok := errors.AsType[*net.OpError](err); ok {
		return true
	}
	for _, broken := range []error{io.EOF, io.ErrUnexpectedEOF, pgconn.ErrConnClosed, driver.ErrBadConn, sql.ErrConnDone} {
		if errors.Is(err, broken) {
			return true
		}
	}
	return false
}

// Explain does not wrap the driver's error, so calling it on its own result
// changes nothing.
func (e *engine) Explain(err error) error {
	if err == nil {
		return nil
	}
	code := ""
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok {
		code = cause.Code
	}
	cause := err.Error()
	_, badCert := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case badCert, code == "" && strings.HasSuffix(cause, "server refused TLS connection"): // the driver has no type for that
		return fmt.Errorf("%w: set up TLS on PostgreSQL, or change sslmode or sslrootcert in its address [%s]", storage.ErrUnavailable, cause)
	case isTransient(err):
		return fmt.Errorf("%w: check that PostgreSQL is running and can be reached, and try again [%s]", storage.ErrUnavailable, cause)
	case code == "53100":
		return fmt.Errorf("%w: free some space on PostgreSQL's disk and try again [%s]", storage.ErrFull, cause)
	case code == "55P03":
		return fmt.Errorf("%w: another session keeps its tables locked; find that in pg_stat_activity, and end it [%s]", storage.ErrUnavailable, cause)
	case strings.HasPrefix(code, "53"):
		return fmt.Errorf("%w: PostgreSQL is short of memory or another resource; see its log [%s]", storage.ErrUnavailable, cause)
	case code == "XX001" || code == "XX002":
		return fmt.Errorf("%w: see PostgreSQL's log, and restore from a backup [%s]", storage.ErrDamaged, cause)
	case strings.HasPrefix(code, "28"):
		return fmt.Errorf("PostgreSQL refused the login: check the user and password in its address [%s]", cause)
	case code == "3D000":
		return fmt.Errorf("the database does not exist: create it with createdb, or correct its address [%s]", cause)
	case code == "42501":
		return fmt.Errorf("PostgreSQL refused access: make this user the owner of the schema and its tables [%s]", cause)
	case code == "54000":
		return fmt.Errorf("%w: a value is too large for the database [%s]", storage.ErrInvalid, cause)
	}
	return err
}
