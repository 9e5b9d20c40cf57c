package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/splice"
)

func (s *site) DialHead(ctx context.Context, cluster string) (net.Conn, error) {
	return s.dial(ctx, cluster, controlPortName)
}

func (s *site) DialScheduler(ctx context.Context, cluster string) (net.Conn, error) {
	return s.dial(ctx, cluster, kube.SchedulerContainer)
}

// dial forwards one connection to a port of the head's pod, through the API
// server. Each has a tunnel of its own, so it finds a new pod, and its failure ends no other.
func (s *site) dial(ctx context.Context, cluster, portName string) (net.Conn, error) {
	c, err := s.connect(ctx, cluster)
	if err != nil {
		return nil, err
	}
	_, pod, err := c.headPod(ctx)
	if err != nil {
		return nil, err
	}
	if pod == nil || pod.Spec.NodeName == "" {
		return nil, errors.New("the head has no pod on a node")
	}
	var port int32
	for _, container := range pod.Spec.Containers {
		for _, p := range container.Ports {
			if p.Name == portName {
				port = p.ContainerPort
			}
		}
	}

	// client-go's dialers take no context.
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	near, far := net.Pipe()
	opened := make(chan error, 1)
	go c.forward(pod.Name, port, far, opened)
	select {
	case err = <-opened:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		_ = near.Close()
		return nil, fmt.Errorf("forwarding a port of pod %s: %w", pod.Name, kube.Classify(err))
	}
	return near, nil
}

// forward reports whether the tunnel opened, and then copies until either end closes.
func (c connected) forward(pod string, port int32, conn net.Conn, opened chan<- error) {
	defer conn.Close()
	tunnel, err := c.upgrade(pod)
	if err != nil {
		opened <- err
		return
	}
	defer tunnel.Close()
	stream := func(kind string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(int(port)))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return tunnel.CreateStream(headers)
	}
	failures, err := stream(corev1.StreamTypeError)
	var data httpstream.Stream
	if err == nil {
		_ = failures.Close() // only our half, on which nothing is written
		data, err = stream(corev1.StreamTypeData)
	}
	if opened <- err; err != nil {
		return
	}

	failed := make(chan struct{})
	go func() {
		if message, _ := io.ReadAll(failures); len(message) > 0 {
			close(failed)
		}
	}()
	select {
	case <-splice.Both(data, conn):
	case <-failed:
	}
	// Data that no one will read would keep the tunnel from closing.
	_ = data.Reset()
}

// upgrade prefers WebSocket, which more proxies pass than SPDY.
func (c connected) upgrade(pod string) (httpstream.Connection, error) {
	target := c.Request(http.MethodPost, kube.Pods, pod, "portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(c.Config)
	if err != nil {
		return nil, err
	}
	webSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(target, c.Config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, target)
	tunnel, _, err := portforward.NewFallbackDialerForStreaming(webSocket, plain, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}).Dial(portforward.PortForwardProtocolV1Name)
	return tunnel, err
}
