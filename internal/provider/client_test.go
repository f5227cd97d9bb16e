package provider

import (
	"net/http"
	"reflect"
	"testing"
)

func TestSharedClientUsesProxiesAndHasNoTimeout(t *testing.T) {
	client := sharedClient()
	proxy := client.Transport.(*http.Transport).Proxy
	if reflect.ValueOf(proxy).Pointer() != reflect.ValueOf(http.ProxyFromEnvironment).Pointer() {
		t.Error("the client ignores the proxy variables")
	}
	if client.Timeout != 0 {
		t.Errorf("a timeout of %v would abort long replies", client.Timeout)
	}
}
