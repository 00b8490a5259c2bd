package cluster

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/aetheel/aetheel/config"
)

// transport returns the settings for Proto.Actor's remote, whose own lose messages and let a peer crash the process.
func transport(cfg config.Cluster, identity *tls.Config) (*remote.Config, error) {
	// Proto.Actor listens by itself, and would panic.
	probe, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w: stop what has that address, or change cluster.listen", err)
	}
	bound := probe.Addr().(*net.TCPAddr)
	probe.Close()
	if cfg.Advertise == "" {
		host := bound.IP.String()
		if bound.IP.IsUnspecified() {
			if host, err = os.Hostname(); err != nil {
				return nil, fmt.Errorf("%w: set cluster.advertise", err)
			}
		}
		cfg.Advertise = net.JoinHostPort(host, strconv.Itoa(bound.Port))
	}

	const silence = 10 * time.Second // the least that gRPC takes
	secure := credentials.NewTLS(identity)
	settings := remote.Configure(cfg.Listen[:strings.LastIndex(cfg.Listen, ":")], bound.Port,
		remote.WithAdvertisedHost(cfg.Advertise),
		remote.WithEndpointWriterQueueSize(256), // it grows
		// The limit on size applies to a whole batch, and one order can carry a prompt with all its images.
		remote.WithEndpointWriterBatchSize(16),
		remote.WithServerOptions(
			grpc.Creds(secure), grpc.MaxRecvMsgSize(math.MaxInt32), grpc.ConnectionTimeout(silence),
			grpc.KeepaliveParams(keepalive.ServerParameters{Time: silence, Timeout: silence}),
			grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: silence / 2}),
			grpc.StreamInterceptor(survive), grpc.UnaryInterceptor(decline),
		),
		remote.WithDialOptions(
			grpc.WithTransportCredentials(secure), grpc.WithNoProxy(), grpc.WithStreamInterceptor(endQuietly),
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: 2 * activationLimit}),
			grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: silence, Timeout: silence / 2}),
		),
	)
	settings.MaxRetryCount = 1 // each failure costs two seconds, and the next message dials anyway
	return settings, nil
}

// survive ends a stream on which a message of an unknown type has come, as from a newer node.
func survive(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
	defer func() {
		if recover() != nil {
			err = status.Error(codes.InvalidArgument, "this node cannot read the message")
		}
	}()
	return handle(server, stream)
}

// decline stands in for the calls that Proto.Actor implements with a panic, which are all but its stream.
func decline(context.Context, any, *grpc.UnaryServerInfo, grpc.UnaryHandler) (any, error) {
	return nil, status.Error(codes.Unimplemented, "only the stream is served")
}

// endQuietly makes a stream that this node has closed end without an error. Proto.Actor would take one for news of the
// address, and close the connection that has replaced it, and so on.
func endQuietly(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := open(ctx, desc, conn, method, options...)
	return &quietStream{ClientStream: stream}, err
}

type quietStream struct {
	grpc.ClientStream
	// broken streams are reported all the same, as nothing else replaces their writer.
	closed, broken atomic.Bool
}

func (s *quietStream) SendMsg(message any) error {
	err := s.ClientStream.SendMsg(message)
	s.broken.Store(err != nil)
	return err
}

func (s *quietStream) CloseSend() error {
	s.closed.Store(!s.broken.Load())
	return s.ClientStream.CloseSend()
}

func (s *quietStream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if err != nil && s.closed.Load() {
		return io.EOF
	}
	return err
}
