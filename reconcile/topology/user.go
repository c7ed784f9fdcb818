package topology

import (
	"bytes"
	"cmp"
	"crypto/md5" // only to recognise the hashes of brokers before 3.6
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"hash"
	"slices"
	"strings"
)

const hashingPrefix = "rabbit_password_hashing_"

var hashers = map[string]func() hash.Hash{"sha256": sha256.New, "sha512": sha512.New, "md5": md5.New}

// KindUser describes User.
var KindUser = &Kind{
	Name: "user", Label: "user", Phase: phaseRoots, Global: true, Access: true,
	ListPath: func(string) []string { return []string{"users"} },
	Parse: func(row Table) Resource {
		return &User{
			Name: row.Text("name"), PasswordHash: row.Text("password_hash"),
			HashingAlgorithm: strings.TrimPrefix(row.Text("hashing_algorithm"), hashingPrefix),
			Tags:             SplitTags(row.Texts("tags")),
			NoPassword:       row["password_hash"] == Text(""),
		}
	},
}

// SplitTags reads tags as the broker does: a text may hold several, between commas. The result is sorted.
func SplitTags(texts []string) []string {
	tags := []string{}
	for tag := range strings.SplitSeq(strings.Join(texts, ","), ",") {
		if tag = strings.TrimSpace(tag); tag != "" {
			tags = append(tags, tag)
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

// User is a login.
type User struct {
	Meta             `yaml:",inline"`
	Name             string   `yaml:"name" format:"name" doc:"The login name."`
	Password         string   `yaml:"password,omitempty" format:"secret" doc:"Best given as a variable. Without it or passwordHash, an existing password is kept."`
	PasswordHash     string   `yaml:"passwordHash,omitempty" format:"secret" doc:"A salted hash, as rabbitmqctl hash_password prints it. An empty text turns password login off."`
	HashingAlgorithm string   `yaml:"hashingAlgorithm,omitempty" enum:"sha256,sha512,md5" doc:"The algorithm of passwordHash. Default: sha256."`
	Tags             []string `yaml:"tags,omitempty" doc:"Such as administrator, monitoring or management."`
	CreateOnly       bool     `yaml:"createOnly,omitempty" doc:"Leave the password and tags of a user who exists."`
	Permissions      *Rights  `yaml:"permissions,omitempty" doc:"This user's rights in every declared vhost, in place of defaultPermissions."`
	// NoPassword says that password login is off on purpose, as `passwordHash: ""` does.
	NoPassword bool `yaml:"-"`
}

// UserRef identifies a user.
func UserRef(name string) Ref { return Ref{Kind: KindUser, Name: name} }

// Ref implements Object.
func (u *User) Ref() Ref { return UserRef(u.Name) }

// HasPassword reports whether u holds a password or a hash to log in with.
func (u *User) HasPassword() bool { return u.Password != "" || u.PasswordHash != "" }

// PasswordUnstated reports whether the file neither gives a password nor turns password
// login off. A user who exists then keeps their password, and a new one gets none.
func (u *User) PasswordUnstated() bool { return !u.HasPassword() && !u.NoPassword }

// Fields implements Object.
func (u *User) Fields() Table {
	fields := Table{"tags": listOf[Text](SplitTags(u.Tags))}
	if u.Password != "" {
		fields["password"] = Secret("plain " + u.Password)
	} else if u.PasswordHash != "" {
		fields["password"] = Secret(u.algorithm() + " " + u.PasswordHash)
	}
	return fields
}

func (u *User) algorithm() string { return cmp.Or(u.HashingAlgorithm, "sha256") }

// Over implements Partial. The stored hash is sent again where the password
// stays, because a PUT without one would erase it.
func (u *User) Over(live Object) Object {
	merged, current := *u, live.(*User)
	if u.CreateOnly {
		merged.Tags = current.Tags
	}
	samePassword := u.Password != "" && current.Accepts(u.Password)
	if u.CreateOnly || u.PasswordUnstated() || samePassword {
		merged.NoPassword = current.NoPassword
		merged.Password, merged.PasswordHash, merged.HashingAlgorithm = "", current.PasswordHash, current.HashingAlgorithm
	}
	return &merged
}

// Accepts reports whether password logs this user in.
func (u *User) Accepts(password string) bool {
	if u.Password != "" {
		return u.Password == password
	}
	salt, sum, valid := u.splitHash()
	if !valid {
		return false
	}
	hasher := hashers[u.algorithm()]()
	hasher.Write(salt)
	hasher.Write([]byte(password))
	return bytes.Equal(hasher.Sum(nil), sum)
}

func (u *User) splitHash() (salt, sum []byte, valid bool) {
	const saltBytes = 4
	stored, err := base64.StdEncoding.DecodeString(u.PasswordHash)
	if newHasher := hashers[u.algorithm()]; err != nil || newHasher == nil || len(stored) != saltBytes+newHasher().Size() {
		return nil, nil, false
	}
	return stored[:saltBytes], stored[saltBytes:], true
}

// Check implements Checked.
func (u *User) Check() []Diagnostic {
	if u.Password != "" && u.PasswordHash != "" {
		return []Diagnostic{u.fault("conflicting-password", "passwordHash", "the user has both a password and a hash", "keep one of them")}
	}
	if _, _, valid := u.splitHash(); !valid && u.PasswordHash != "" {
		return []Diagnostic{u.fault("invalid-password-hash", "passwordHash", "no password could match this: it is not a salted "+u.algorithm()+" hash in base64",
			"use what `rabbitmqctl hash_password` prints, and check hashingAlgorithm")}
	}
	return nil
}

// Path implements Resource.
func (u *User) Path() []string { return []string{"users", u.Name} }

// Body implements Resource.
func (u *User) Body() Table {
	body := Table{"tags": Text(strings.Join(SplitTags(u.Tags), ","))}
	if u.Password != "" {
		return body.With(Table{"password": Text(u.Password)})
	}
	return body.With(Table{"password_hash": Text(u.PasswordHash), "hashing_algorithm": Text(hashingPrefix + u.algorithm())})
}
