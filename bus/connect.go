package bus

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/hookrail/hookrail/bus/unstable/tlsfile"
)

// Connection says where NATS is and how to sign in.
type Connection struct {
	// URL is one server, or several with commas between. Default: nats://127.0.0.1:4222.
	URL string

	// CredentialsFile holds a user JWT and its seed. NKeyFile holds a seed alone.
	CredentialsFile string
	NKeyFile        string
	Token           string
	User            string
	Password        string

	// CAFile verifies the server. CertFile and KeyFile are the client's own certificate.
	CAFile   string
	CertFile string
	KeyFile  string

	// InboxPrefix starts this connection's reply subjects, so that the server can
	// keep others from reading them. It must start with "_INBOX." or "_INBOX_".
	InboxPrefix string

	// JetStreamDomain is where the streams are, if the server is a leaf node outside it.
	// Workers, consumers and stores on the connection use it, through JetStream.
	JetStreamDomain string
}

// Connect dials NATS. The first attempt must succeed; after that the connection
// reconnects without end. Options given here override Hookrail's own.
func (c Connection) Connect(options ...nats.Option) (*nats.Conn, error) {
	own, err := c.options()
	if err != nil {
		return nil, err
	}
	address := cmp.Or(c.URL, nats.DefaultURL)
	conn, err := nats.Connect(address, append(own, options...)...)
	if _, quotesURL := errors.AsType[*url.Error](err); quotesURL {
		return nil, errors.New("the NATS URL is not valid; it should look like nats://host:4222")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot connect to NATS at %s: %w", withoutCredentials(address), err)
	}
	if c.JetStreamDomain != "" {
		setDomain(conn, c.JetStreamDomain)
	}
	return conn, nil
}

func (c Connection) options() ([]nats.Option, error) {
	options := []nats.Option{
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(250 * time.Millisecond),
		// A buffer would deliver requests whose caller has long given up.
		nats.ReconnectBufSize(-1),
		// The defaults take minutes to notice a server that has vanished.
		nats.PingInterval(2 * time.Second),
		nats.MaxPingsOutstanding(3),
		nats.FlusherTimeout(5 * time.Second),
		nats.ReconnectOnFlusherError(),
		// The default handler writes to standard error.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}
	add := func(wanted bool, option nats.Option) {
		if wanted {
			options = append(options, option)
		}
	}
	add(c.CredentialsFile != "", keyFile(c.CredentialsFile).asCredentials())
	add(c.Token != "", nats.Token(c.Token))
	add(c.User != "", nats.UserInfo(c.User, c.Password))
	add(c.CAFile != "" || c.CertFile != "" || c.KeyFile != "", c.tlsFiles())
	add(c.InboxPrefix != "", nats.CustomInboxPrefix(c.InboxPrefix))
	if c.InboxPrefix != "" && !IsInbox(c.InboxPrefix+".x") {
		return nil, errors.New("the inbox prefix must start with _INBOX. or _INBOX_, as workers answer to nothing else")
	}
	if strings.ContainsAny(c.JetStreamDomain, ".*> \t\r\n") {
		return nil, errors.New("a JetStream domain is one name, with no dot, wildcard or space")
	}
	if c.NKeyFile != "" {
		option, err := keyFile(c.NKeyFile).asNKey()
		if err != nil {
			return nil, fmt.Errorf("reading the NKey file: %w", err)
		}
		options = append(options, option)
	}
	return options, nil
}

// tlsFiles reads the files for each connection, as they may have been renewed.
func (c Connection) tlsFiles() nats.Option {
	var own nats.TLSCertHandler
	if c.CertFile != "" || c.KeyFile != "" {
		own = func() (tls.Certificate, error) {
			certificate, err := tlsfile.KeyPair(c.CertFile, c.KeyFile)
			if err != nil {
				err = fmt.Errorf("reading the client certificate: %w", err)
			}
			return certificate, err
		}
	}
	var roots nats.RootCAsHandler
	if c.CAFile != "" {
		roots = func() (*x509.CertPool, error) { return tlsfile.Roots(c.CAFile) }
	}
	return nats.ClientTLSConfig(own, roots)
}

func withoutCredentials(addresses string) string {
	servers := strings.Split(addresses, ",")
	for i, server := range servers {
		if at := strings.LastIndex(server, "@"); at >= 0 {
			servers[i] = server[at+1:]
		}
	}
	return strings.Join(servers, ",")
}

// IsInbox reports whether a service may answer to subject. The server does not
// check a reply subject against the requester's rights, so answering to any
// other would let an agent write wherever the service can.
func IsInbox(subject string) bool {
	// A protocol line over 4,096 bytes closes the connection for good.
	if len(subject) > 512 || strings.ContainsAny(subject, "*> \t\r\n") {
		return false
	}
	// Replies across an account import go to _R_.
	return strings.HasPrefix(subject, "_INBOX.") || strings.HasPrefix(subject, "_INBOX_") || strings.HasPrefix(subject, "_R_.")
}
