package main

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/tensorlathe/lathe"
)

func TestClassify(t *testing.T) {
	model, err := lathe.Load(t.Context(), "../digits/model")
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	signature, err := model.Signature("")
	if err != nil {
		t.Fatal(err)
	}
	post := func(body []byte) *httptest.ResponseRecorder {
		response := httptest.NewRecorder()
		classifier{signature}.ServeHTTP(response, httptest.NewRequest("POST", "/classify", bytes.NewReader(body)))
		return response
	}
	seven, err := os.ReadFile("../digits/seven.png")
	if err != nil {
		t.Fatal(err)
	}
	var got answer
	if err := json.NewDecoder(post(seven).Body).Decode(&got); err != nil || got.Digit != 7 || got.Probability < 0.9 {
		t.Errorf("got %+v and %v", got, err)
	}
	if status := post(seven[:30]).Code; status != http.StatusBadRequest {
		t.Errorf("a cut picture gives the status %d", status)
	}
}
