package runtime

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// Codec turns bodies into bytes and back. It must be safe for concurrent use.
type Codec interface {
	ContentType() string
	// Marshal returns bytes that nothing else holds.
	Marshal(body any) ([]byte, error)
	Unmarshal(data []byte, body any) error
}

func codecOrJSON(codec Codec) Codec {
	if codec == nil {
		return jsonCodec{}
	}
	return codec
}

type jsonCodec struct{}

func (jsonCodec) ContentType() string                   { return "application/json" }
func (jsonCodec) Marshal(body any) ([]byte, error)      { return json.Marshal(body) }
func (jsonCodec) Unmarshal(data []byte, body any) error { return json.Unmarshal(data, body) }

// Raw is the codec that passes a []byte on as it is, under the given content type.
type Raw string

// ContentType is r itself.
func (r Raw) ContentType() string { return string(r) }

// Marshal copies body, so the caller may reuse it as soon as a publish returns.
func (Raw) Marshal(body any) ([]byte, error) {
	data, ok := body.([]byte)
	if !ok {
		return nil, fmt.Errorf("the Raw codec takes a []byte, not a %T", body)
	}
	return bytes.Clone(data), nil
}

// Unmarshal copies data.
func (Raw) Unmarshal(data []byte, body any) error {
	target, ok := body.(*[]byte)
	if !ok {
		return fmt.Errorf("the Raw codec fills a *[]byte, not a %T", body)
	}
	*target = bytes.Clone(data)
	return nil
}
