"""The AG-UI route: a session's record and live messages, told as that protocol's events.

A thread is a session, and a user's message is a turn. An AG-UI run is only one request and its
response, which is called an *exchange* here: a turn that waits for a person spans several. Nothing
is kept between exchanges, so any of them can be sent again, and to any gateway.
"""
