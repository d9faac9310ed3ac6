package engine

// ServeInCluster is Serve for an engine that may connect to others.
func ServeInCluster(library, dir string, users Passwords) (*Server, error) {
	return serve(library, dir, users, func() error { return nil })
}
