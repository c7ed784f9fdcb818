// Package soak puts sprmq through faults on a real three-node cluster. Its
// tests take the build tag soak; `make soak` runs them.
package soak
