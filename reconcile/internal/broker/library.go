package broker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"
)

// viaLibrary runs one rabbit-hole call with our context, connections, retries and errors.
func viaLibrary[T any](ctx context.Context, c *Client, call func(*rabbithole.Client) (T, error)) (answer T, err error) {
	library, err := rabbithole.NewTLSClient(c.endpoint.ManagementURL, "", "", libraryTransport{ctx, c})
	if err != nil {
		return answer, err
	}
	answer, err = call(library)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return answer, err
}

// writeViaLibrary is viaLibrary for a call that answers with nothing.
func (c *Client) writeViaLibrary(ctx context.Context, call func(*rabbithole.Client) (*http.Response, error)) error {
	response, err := viaLibrary(ctx, c, call)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

type libraryTransport struct {
	ctx    context.Context
	client *Client
}

func (t libraryTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(cmp.Or(request.Body, io.ReadCloser(http.NoBody)))
	if err != nil {
		return nil, err
	}
	content, err := t.client.call(t.ctx, request.Method, request.URL.String(), body)
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(content)), Request: request}, nil
}
